EXTRA_DIST += tests/e2e/harness.py

job_tests = tests/e2e/test_man.py tests/e2e/test_report.py tests/e2e/test_trace.py
TESTS += $(job_tests)
EXTRA_DIST += $(job_tests)

command_tests = tests/e2e/test_explain.py tests/e2e/test_mpi.py tests/e2e/test_run.py \
	tests/e2e/test_symbolize.py
TESTS += $(command_tests)
EXTRA_DIST += $(command_tests) tests/e2e/forge.py tests/e2e/mpi-job.c
