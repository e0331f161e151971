# Every target makes the environment that it needs, in .venv.
PYTHON ?= python3
BIN := .venv/bin
# The work is spread over processes already; more threads would only contend.
export OMP_NUM_THREADS := 1

.PHONY: demo test models lint vignettes docs bench studies coverage calibration validate unchanged clean

demo: .venv/.has-package
	$(BIN)/python examples/demo.py build/demo

models: .venv/.has-package
	$(BIN)/python -c "import pystanevt; pystanevt.compile_models()"

test: .venv/.has-test models
	$(BIN)/python -m pytest -q -n auto

lint: .venv/.has-lint
	$(BIN)/python -m ruff check .
	$(BIN)/python -m ruff format --check .
	$(BIN)/python -m mypy

vignettes: $(patsubst %.py,build/%.html,$(wildcard vignettes/*.py))

build/vignettes/%.html: vignettes/%.py $(shell find pystanevt stan -name '*.py' -o -name '*.stan') .venv/.has-vignettes | models
	$(BIN)/python docs/render_vignette.py $< $@

docs: export NO_MKDOCS_2_WARNING := 1
docs: .venv/.has-docs vignettes
	$(BIN)/python -m mkdocs build
	@echo "Open build/site/index.html"

bench: .venv/.has-bench models
	$(BIN)/python -m benchmarks $(SUITES)

studies: models
	for study in studies/*_robustness.py; do $(BIN)/python -m studies.$$(basename $$study .py) || exit 1; done

coverage: models
	for study in studies/*_coverage.py; do $(BIN)/python -m studies.$$(basename $$study .py) || exit 1; done

calibration: models
	$(BIN)/python -m studies.calibration $(FAMILIES)

validate: models
	$(BIN)/python -m studies.validate docs/tables/calibration.md $(CASES)

# The seeded draws and answers of commit SINCE against those of this folder.
SINCE ?= HEAD
unchanged: models
	rm -rf build/before && mkdir -p build/before
	git archive $(SINCE) pystanevt stan | tar -x -C build/before
	PYTHONPATH=build/before $(BIN)/python studies/unchanged.py record build/before/answers
	$(BIN)/python studies/unchanged.py compare build/before/answers

clean:
	rm -rf .venv build dist

.PRECIOUS: .venv/.has-%

.venv/.has-package: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/.has-%: .venv/.has-package
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
