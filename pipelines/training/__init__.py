"""From a source to a released version: fitting, updating, gates and limits."""
