# This workflow is linted, but has not been run on GitHub yet.
name: wheels

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

env:
  RUST_TOOLCHAIN: "1.100.1"

permissions:
  contents: read

jobs:
  wheel:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel, windows-2025]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - uses: PyO3/maturin-action@v1
        with:
          args: --release --locked --out dist
          manylinux: auto
          rust-toolchain: ${{ env.RUST_TOOLCHAIN }}
      - name: Run the demo from the wheel
        shell: bash
        run: |
          python -m pip install dist/*.whl
          genesel demo
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.os }}
          path: dist

  sdist:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: PyO3/maturin-action@v1
        with:
          command: sdist
          rust-toolchain: ${{ env.RUST_TOOLCHAIN }}
          args: --out dist
      - uses: actions/upload-artifact@v4
        with:
          name: sdist
          path: dist
