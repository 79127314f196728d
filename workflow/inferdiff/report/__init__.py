"""Findings to HTML, CSV, Markdown, JUnit and the terminal."""
