"""What the draws of an additive model say of new and of fitted rows."""
