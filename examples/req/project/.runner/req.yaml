version: 1
extends: req
vars:
  ci: python3 -m unittest
  staging:
    deploy: sh scripts/staging.sh deploy
    smoke:
      pages: python3 scripts/smoke.py pages
      api: python3 scripts/smoke.py api
      flow: python3 scripts/smoke.py flow
      logs: python3 scripts/smoke.py logs
  production:
    release: git tag "release-$REQ_ID" "$REQ_COMMIT"
