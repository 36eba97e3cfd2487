# @package _global_
# The grid of Mahale 2026, as published.
defaults:
  - ioi
  - _self_
  - override /task: ioi_paper
  - override /claim_map: paper

study:
  objective: [prob, logit_exp, logprob, logit_diff, logprob_diff, logit_mse, ieg]
  metric: [logit_diff, kl, sufficiency, comprehensiveness_corrupt]
  count_duplicates: true # logprob_diff equals logit_diff, and the paper counts both

task:
  min_effect: null # the paper keeps the cells that have nothing to recover
