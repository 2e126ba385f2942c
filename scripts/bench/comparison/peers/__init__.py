"""One runner for each peer. A worker process imports only its own."""
