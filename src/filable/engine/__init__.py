"""The only home of torch, which this file does not import."""
