"""Times hop and its peers on the same cases, with one timer."""
