-- Runs the examples of the reference pages. A line `a --> b` says that a is the same as b.
local hop = require "hop"

for _, page in ipairs({ "docs/tensors.md", "docs/operators.md" }) do
  describe(page, function()
    local file <close> = assert(io.open(page))
    local text = file:read "a"

    for example in text:gmatch "```lua\n(.-)```" do
      it(example:match "[^\n]*", function()
        local code, claims = example:gsub("([^\n]+) %-%-> ([^\n]+)", "same(%2, %1);")
        assert.is_true(claims > 0)
        local globals = setmetatable({ hop = hop, same = assert.same }, { __index = _G })
        assert(load(code, "=" .. page, "t", globals))()
      end)
    end

    it("names every function", function()
      local ops = require("hop.ops").functions
      for name in pairs(hop) do
        if (ops[name] ~= nil) == (page == "docs/operators.md") then
          assert.matches("[`.:]" .. name .. "[`(]", text)
        end
      end
    end)
  end)
end
