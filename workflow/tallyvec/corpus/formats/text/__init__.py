"""This package reads plain text, joins wrapped lines into paragraphs, and refuses what is only named as text."""
