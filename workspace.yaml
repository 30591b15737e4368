load_from:
  - python_module: robomind_assets.definitions
