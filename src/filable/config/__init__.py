"""From Hydra's config to a request."""
