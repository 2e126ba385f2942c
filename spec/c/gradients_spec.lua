local host = require "spec.support.host"
local scenarios = require "spec.support.scenarios"

describe("a gradient taken in C", function()
  scenarios("spec/c/gradients.c", {
    "agrees_with_finite_differences",
    "settles_ties_and_dtypes_as_lua_does",
    "refuses_what_has_no_gradient",
  })

  it("is checked for every op that has a backward in Lua", function()
    local program = host.c_program "spec/c/gradients.c"
    local listed, checked, wanted = host.run(program).stdout, {}, {}
    os.remove(program)
    for name in listed:gmatch "%S+" do
      checked[name] = true
    end
    for _, record in ipairs(require("hop.ops").records) do
      wanted[record.name] = record.backward and true or nil
    end
    assert.same(wanted, checked)
  end)
end)
