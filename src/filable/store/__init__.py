"""Finished work, and the dataset that is gathered from it."""
