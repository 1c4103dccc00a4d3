"""The jaxsim command."""
