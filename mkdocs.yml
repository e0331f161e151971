site_name: pystanevt
site_dir: build/site
use_directory_urls: false # so that the site opens from a folder, without a server
strict: true
exclude_docs: |
  *.py
  __pycache__/
  tables/
hooks: [docs/site_hooks.py]
theme:
  name: material
  font: false
  palette: { primary: blue grey }
  features: [navigation.sections, content.code.copy]
extra_css: [site.css]
validation: { anchors: warn }
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - pymdownx.snippets: { check_paths: true }
  - toc: { permalink: true }
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options: { warnings: false }
            docstring_section_style: list
            extensions: [docs/site_reference.py]
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false
nav:
  - index.md
  - installation.md
  - Manual:
      - data.md
      - fits.md
      - extremes.md
      - records.md
      - thresholds.md
      - markov.md
      - multistate.md
      - additive.md
      - checking.md
      - many.md
      - coming-from.md
  - Vignettes:
      - vignettes/gev_trend.md
      - vignettes/thresholds.md
      - vignettes/flood_design.md
      - vignettes/markov_chain.md
      - vignettes/two_arm_trial.md
      - vignettes/gaussian_ar1.md
      - vignettes/many_sites.md
  - Reference:
      - reference/core.md
      - reference/extremes.md
      - reference/markov.md
      - reference/additive.md
      - reference/checks.md
      - reference/many.md
      - reference/priors.md
  - The project:
      - benchmarks.md
      - validation.md
      - additive-derivation.md
      - architecture.md
      - changelog.md
