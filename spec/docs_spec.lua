-- Runs the examples of the reference pages. A line `a --> b` says that a is the same as b.
local Folder = require "spec.support.folder"
local hop = require "hop"

local TENSORS, OPERATORS, FILES = "docs/tensors.md", "docs/operators.md", "docs/files.md"
local ARITHMETIC = "docs/arithmetic.md"

local function page_of(name)
  if name == "save" or name == "load" then
    return FILES
  end
  if not require("hop.ops").functions[name] then
    return TENSORS
  end
  return (name:find "_backward" or hop[name .. "_backward"]) and OPERATORS or ARITHMETIC
end

-- hop, with the files of an example kept out of the working directory.
local function hop_within(folder)
  local confined = setmetatable({}, { __index = hop })
  for _, name in ipairs({ "save", "load" }) do
    confined[name] = function(path, ...)
      return hop[name](folder:path(path), ...)
    end
  end
  return confined
end

for _, page in ipairs({ TENSORS, OPERATORS, ARITHMETIC, FILES }) do
  describe(page, function()
    local file <close> = assert(io.open(page))
    local text = file:read "a"
    local folder

    setup(function()
      folder = Folder.new()
    end)
    teardown(function()
      folder:remove()
    end)

    for example in text:gmatch "```lua\n(.-)```" do
      it(example:match "[^\n]*", function()
        local code, claims = example:gsub("([^\n]+) %-%-> ([^\n]+)", "same(%2, %1);")
        assert.is_true(claims > 0)
        local globals = { hop = hop_within(folder), same = assert.same }
        assert(load(code, "=" .. page, "t", setmetatable(globals, { __index = _G })))()
      end)
    end

    it("names every function", function()
      for name in pairs(hop) do
        if page_of(name) == page then
          assert.matches("[`.:]" .. name .. "[`(]", text)
        end
      end
    end)
  end)
end
