-- busted forgets what a spec file loaded. Loading hop here keeps one copy for the whole run.
require "hop"
require "hop.check"
