"""From scores to circuits, and what is known of them. No torch."""
