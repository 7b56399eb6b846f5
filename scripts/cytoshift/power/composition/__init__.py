"""Power for cell-type abundance: studies like the pilot are simulated, and go through its own tests."""
