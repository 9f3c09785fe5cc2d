# make run    set everything up and start the service; options go in ARGS="--port 9000"
# make test   set everything up and run the tests; pytest's options go in ARGS
# make lint   check style, types and the direction of imports; the web page's checks need npm
# make lock   pin the dependencies again after a change to pyproject.toml; ARGS=--upgrade renews all

BIN := .venv/bin
WITH_TOOLS := PATH="$$PWD/$(BIN):$$PATH"
LOCK := $(BIN)/uv pip compile pyproject.toml --quiet --universal --python-version 3.11 \
	--no-header --no-annotate

.PHONY: run test lint lock redis

run: .venv/run.installed redis
	@$(WITH_TOOLS) exec $(BIN)/netfit serve $(ARGS)

test: .venv/test.installed redis
	$(WITH_TOOLS) $(BIN)/python -m pytest $(ARGS)

lint: .venv/test.installed node_modules/.package-lock.json
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	npm run --silent lint

lock: | $(BIN)/uv
	$(LOCK) --extra test --output-file requirements/test.txt $(ARGS)
	$(LOCK) --constraint requirements/test.txt --output-file requirements/run.txt --upgrade

redis: | $(BIN)/pip
	@$(WITH_TOOLS) sh scripts/install-redis.sh

node_modules/.package-lock.json: package-lock.json
	npm ci --no-audit --no-fund

$(BIN)/pip:
	@sh scripts/create-venv.sh

$(BIN)/uv: | $(BIN)/pip
	$(BIN)/python -m pip install --quiet uv

.venv/%.installed: requirements/%.txt pyproject.toml | $(BIN)/pip
	@echo "Installing the pinned dependencies in .venv"
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --requirement $< --editable .
	@touch $@
