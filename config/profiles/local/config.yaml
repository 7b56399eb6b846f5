executor: local
cores: all
