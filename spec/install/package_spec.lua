-- What the package says of hop must be true. .ci/install tries whole installs.
local Folder = require "spec.support.folder"
local hop = require "hop"
local host = require "spec.support.host"

describe("the rockspec", function()
  it("has hop's version, and names its archive", function()
    local rock = {}
    assert(loadfile(("hop-%s-1.rockspec"):format(hop.version), "t", rock))()
    assert.equal(hop.version .. "-1", rock.version)
    assert.equal(("hop-%s.tar.gz"):format(hop.version), rock.source.url)
  end)
end)

describe("the man page", function()
  it("has an entry for each option and command in the usage", function()
    local page = host.run("cat packaging/hopsh.1").stdout:gsub("\\%-", "-")
    local entries, count = {}, 0
    for entry in page:gmatch "\n%.TP\n([^\n]*)" do
      for word in entry:gmatch "[%l-]+" do
        entries[word] = true
      end
    end
    for word in host.run(host.hopsh .. " --help").stdout:gmatch "\n  ([%l-]+)" do
      assert(entries[word], word .. " is missing")
      count = count + 1
    end
    assert.is_true(count > 10)
  end)
end)

describe("make", function()
  local folder = Folder.between(before_each, after_each)

  local function make(target, prefix)
    local command = "make -s %s BUILD=%s DESTDIR=%s PREFIX=%s"
    return host.run(command:format(target, host.build, folder:path "stage", host.quote(prefix)))
  end

  local function files()
    return host.run(("cd %s && find . ! -type d"):format(folder:path "")).stdout
  end

  it("refuses a relative prefix, and installs nothing", function()
    assert.matches("PREFIX must start with /, got ~/hop", make("install", "~/hop").stderr)
    assert.equal("", files())
  end)

  it("takes a prefix as text, and uninstalls only its own files", function()
    local prefix = "/o'hare & sons; *"
    assert.equal(0, make("install-module", prefix).status)
    local theirs = "stage" .. prefix .. "/share/lua/5.4/hop/theirs.lua"
    folder:write(theirs, "")
    assert.equal(0, make("uninstall", prefix).status)
    assert.equal("./" .. theirs .. "\n", files())
  end)
end)
