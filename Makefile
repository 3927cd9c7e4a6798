PYTHON ?= python3
RUN := .venv/bin/python

.PHONY: start test test-gpu lint notebooks benchmark site check

start: .venv/course.stamp
	$(RUN) -m course_utils start

check: .venv/course.stamp
	$(RUN) -m course_utils check

test: .venv/dev.stamp
	$(RUN) -m tools.run_tests $(if $(LESSON),--lesson $(LESSON))

test-gpu: .venv/dev.stamp
	$(RUN) -m tools.run_tests --gpu

lint: .venv/dev.stamp
	$(RUN) -m ruff check .
	$(RUN) -m ruff format --check .
	$(RUN) -m mypy

notebooks: .venv/dev.stamp
	$(RUN) -m tools.build_notebooks $(LESSON)

benchmark: .venv/dev.stamp
	$(RUN) -m tools.benchmark $(if $(PHOTOS),"$(PHOTOS)")

site: .venv/dev.stamp
	$(RUN) -m tools.build_site

# A stamp is written last, so an interrupted installation is taken up again.
.venv/course.stamp: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(RUN) -m pip install --constraint constraints.txt --editable .
	touch $@

.venv/dev.stamp: .venv/course.stamp
	$(RUN) -m pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
