name: default
size_bounds: [0.112202, 0.446684]  # shares of all components: sparse, moderate, distributed
even_margin: 0.05  # the band is `even` when the top two thirds differ by at most this share of the circuit
rank_other: false  # `other` holds the attention sink on BOS, and would win most rankings
rank_by: effect  # the affected person is told what moves the output, and not where heads look
drop_dead_ends: true  # in a circuit that runs alone, a component with no path to the logits does nothing
source: Mahale 2026, Explanation Multiplicity, section 5; with an even band, no dead ends, and named segments by effect
