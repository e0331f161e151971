"""What the draws of a chain say of new and of fitted rows."""
