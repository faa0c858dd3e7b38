"""What surrounds the tabs: menus, files, lessons, presenting, and what is remembered between starts."""
