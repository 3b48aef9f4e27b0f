"""The connector for MaxCompute projects."""
