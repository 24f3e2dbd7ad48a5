"""Today's code, held to what each release offered and to what it stores in a cluster.

Every archive here is a release, so a shallow clone is enough. To add the next one, run from the root:

    git archive COMMIT extender charts/pressure-extender manifests examples monitoring \\
        scheduler-config pyproject.toml | xz -9e > tests/release/VERSION.tar.xz

`names`, `samples`, `interfaces`, `outputs`, `stored`, `program` and `ways` run on both sides, through
`Code.call`. So they may import only what the oldest release has, and nothing from `tests.support`.
`test_rollout` runs the real processes of both sides instead.
"""
