"""Time and memory by stage, beside the paper's dense formulation in the same run."""
