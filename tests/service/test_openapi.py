"""Generated requests against the OpenAPI document. FACEMETRY_TEST_EXAMPLES sets how many a route gets."""

import os
import subprocess
import sys

# Streams never end, and a webhook would be sent to whatever address was generated.
LEFT_OUT = r"/stream$|/grants$|^/v1/webhooks"


def test_no_generated_request_gets_a_5xx_or_an_undocumented_answer(new_site, tmp_path):
    site = new_site().start()
    site.admin.put("/v1/galleries/default/subjects/ada").raise_for_status()
    examples = os.environ.get("FACEMETRY_TEST_EXAMPLES", "4")
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{site.url}/openapi.json"]
    command += ["--header", f"Authorization: Bearer {site.admin.key}", "--exclude-path-regex", LEFT_OUT]
    command += [
        "--checks",
        "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance",
    ]
    command += ["--phases", "fuzzing" if examples == "4" else "examples,coverage,fuzzing,stateful"]
    command += ["--max-examples", examples, "--generation-deterministic", "--suppress-health-check", "all"]
    ended = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    assert ended.returncode == 0, ended.stdout + ended.stderr
    assert '"level": "error"' not in site.api.output
