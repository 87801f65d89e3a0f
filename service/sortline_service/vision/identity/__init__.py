"""The second look at a part: whether it has the looks and the measures of a type that was taught."""
