# The level table, for the Open Policy Agent. It keeps no budgets and no counters.
package gate

default level := "untrusted"

level := data.profiles[input.sender]

default allow := false

allow if data.levels[level][input.operation]
