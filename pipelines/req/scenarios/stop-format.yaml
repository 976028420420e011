description: A stop has five parts, in English or on request in Chinese
extends: two-stops.yaml
actions:
  - launch: {inputs: {language: zh}}
    expect:
      exit: 3
      output: {matches: "(?s)卡点.*需求方案确认.*原因.*已做到哪.*下一步命令.*runner approve.*需要谁确认.*用户"}
      prompts: {discuss: in Chinese}
  - edit: {write: {.ai-proj/req-7.state.json: null}}
  - launch: {}
    expect: {exit: 3, output: {contains: [The approach, runner approve, the requester], lacks: 卡点}}
