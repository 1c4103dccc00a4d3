"""What an aircraft is, and what damage does to its mass and planform."""
