edges: 20
source: Hanna, Pezzelle and Belinkov 2024, arXiv:2403.17806 (circuits of a fixed number of edges)
