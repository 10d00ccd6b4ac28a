"""Models in other forms: SQL, XMLBIF and DOT."""
