"""Models in other forms: SQL, XMLBIF, DOT and the HTML report."""
