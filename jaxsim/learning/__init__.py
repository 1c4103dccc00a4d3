"""The recovery task, and policies trained on it by gradient through the simulator."""
