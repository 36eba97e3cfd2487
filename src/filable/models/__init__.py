"""A model's description and its files. No weights are loaded here."""
