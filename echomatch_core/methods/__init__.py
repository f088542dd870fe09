"""The methods that a `Matcher` can be: EchoMatch, and the field's others."""
