"""The extreme-value models as users specify them."""
