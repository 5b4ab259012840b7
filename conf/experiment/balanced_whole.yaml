# @package _global_
# As fast_whole, for `balanced`.
defaults: [fast_whole]

init: balanced
model: {student: false, patches: [22, 40]}
