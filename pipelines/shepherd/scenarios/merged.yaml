description: A pull request that is merged ends the run at once, and the grants are demanded first
vars: {check: "true"}
inputs: {pr: "42"}
remote: [main]
programs:
  gh: |
    printf 'HTTP/2.0 200 OK\n\n'
    case $2 in
      */pulls/42) echo '{"number": 42, "html_url": "https://github.com/acme/shop/pull/42", "title": "Done", "state": "closed",
                         "merged": true, "head": {"ref": "topic", "sha": ""}, "base": {"ref": "main", "sha": ""}}' ;;
      *) echo '{"html_url": "https://github.com/acme/shop"}' ;;
    esac
actions:
  - {plan: {}, expect: {exit: 2, output: "--allow push,comment"}}
  - launch: {allow: [push, comment]}
    expect: {status: succeeded, calls: {respond: 0}, output: it is merged}
