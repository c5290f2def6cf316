site_name: Ridgewalk
theme:
  name: readthedocs
  highlightjs: false
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_section_style: list
            docstring_options: {warn_missing_types: false}
            heading_level: 3
            members: false
            members_order: source
            filters: ["!^_"]
            merge_init_into_class: true
            separate_signature: true
            show_attribute_values: false
            show_bases: false
            show_labels: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
validation:
  omitted_files: warn
  anchors: warn
nav:
  - Home: index.md
  - Quickstart:
      - quickstart-tuning.md
      - quickstart-fitting.md
  - Tuning:
      - how-to/storage.md
      - how-to/workers.md
      - how-to/dask.md
      - how-to/job-array.md
      - how-to/conditions.md
      - how-to/rules.md
      - how-to/plates.md
      - how-to/candidates.md
      - how-to/related.md
      - how-to/failures.md
      - how-to/noise.md
      - how-to/limits.md
      - how-to/objectives.md
      - how-to/early-stopping.md
      - how-to/budget.md
      - how-to/importance-and-advice.md
      - how-to/tune-any-program.md
      - how-to/plan-experiments.md
      - how-to/dashboard.md
      - how-to/pictures-and-reports.md
  - Training loops:
      - how-to/lightgbm.md
      - how-to/xgboost.md
      - how-to/pytorch.md
      - how-to/lightning.md
      - how-to/run-control.md
      - how-to/mlflow.md
  - Fitting:
      - how-to/fit-a-file.md
      - how-to/curves.md
      - how-to/calibrate.md
      - how-to/large-data.md
  - Moving over:
      - how-to/optuna.md
      - how-to/search-cv.md
      - how-to/from-polyfit.md
  - Reference:
      - reference/space.md
      - reference/study.md
      - reference/regression.md
      - reference/curves.md
      - reference/search-cv.md
      - reference/optuna-sampler.md
      - reference/callbacks.md
      - reference/pictures.md
      - reference/short-forms.md
      - reference/command-line.md
      - reference/files.md
      - reference/storage-format.md
  - Methods:
      - methods/tuning.md
      - methods/learning-curves.md
      - methods/answers.md
      - methods/fitting.md
      - methods/curves.md
  - Benchmarks:
      - benchmarks/tuning.md
      - benchmarks/related.md
      - benchmarks/features.md
      - benchmarks/storage.md
      - benchmarks/fitting.md
      - benchmarks/curves.md
      - benchmarks/ready-made.md
      - benchmarks/interfaces.md
      - benchmarks/dashboard.md
  - troubleshooting.md
  - contributing.md
