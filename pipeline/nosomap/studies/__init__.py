"""Each study is a job schema and a list of stages."""
