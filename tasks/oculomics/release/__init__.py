"""Outside formats to canonical, validated tables."""
