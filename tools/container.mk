IMAGE ?= fdbids
# Without CONTAINER_BASE, debootstrap makes a Debian here, and no image registry is needed.
CONTAINER_ROOTFS ?= build/debian

.PHONY: container container-test boutiques

container: install
	$(BIN)/python tools/container_build.py --tag "$(IMAGE)" --rootfs "$(CONTAINER_ROOTFS)" \
		--base "$(CONTAINER_BASE)" --torch-index "$(TORCH_INDEX)" --fsl "$(CONTAINER_FSL)"

container-test: container
	FDBIDS_TEST_IMAGE="$(IMAGE)" $(BIN)/python -m pytest -rP tools/container_checks.py

boutiques: install
	$(BIN)/python -m fdbids.cli.boutiques boutiques.json
