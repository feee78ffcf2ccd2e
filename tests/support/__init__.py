"""Real servers and sample faces for the tests."""
