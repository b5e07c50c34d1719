name: python
description: A cluster and its workers, from Python
runtime:
  name: python
  options:
    virtualenv: venv
