"""Where rows come from: files, frames, databases and lake tables."""
