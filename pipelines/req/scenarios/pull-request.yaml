description: With the grants, one pull request is opened after dev and brought up to date after staging
extends: anti-pattern-redoing-passed-stages.yaml
allow: [staging, push, pr]
remote: [main]
programs:
  # A stand-in for `gh api PATH --include --method METHOD`.
  gh: |
    printf 'HTTP/2.0 200 OK\n\n'
    pull='{"number": 1, "node_id": "PR_1", "draft": false, "html_url": "https://example.invalid/team/app/pull/1"}'
    case "$5 $2" in
      "GET "*/pulls/1) echo "$pull" ;;
      "GET "*/pulls*) if [ -f "$STATE/POST" ]; then echo "[$pull]"; else echo "[]"; fi ;;
      "GET "*) echo '{"html_url": "https://example.invalid/team/app"}' ;;
      *) cat >> "$STATE/$5" && echo "$pull" ;;
    esac
expect:
  status: succeeded
  state:
    POST: {matches: '^\{"title":"REQ-7: Greet people by name"', lacks: '}{"title"'}
    PATCH: [smoke logs, 待用户确认]
  sh: git -C "$REMOTE" cat-file -e "$BRANCH:docs/req/7/deployment.md"
