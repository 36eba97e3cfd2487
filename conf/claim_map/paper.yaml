name: paper
size_bounds: [0.112202, 0.446684]
even_margin: null  # a tie between bands goes to the earlier one
rank_other: true
rank_by: attention
drop_dead_ends: false
source: Mahale 2026, Explanation Multiplicity, section 5
