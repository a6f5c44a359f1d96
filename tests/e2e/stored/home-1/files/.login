logged in
