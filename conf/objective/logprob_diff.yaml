# Equal to logit_diff, as the normaliser cancels. Only the studies that repeat the paper count both.
output: logprob
contrast: difference
source: Miller, Chughtai and Saunders 2024, arXiv:2407.08734 (auto-circuit, grad_function=logprob, answer_function=avg_diff)
