# Chosen on the development set: lower, and near misses of long keywords begin to fire.
least_offset: -0.5
