expect 'food 12.50
rent 700.00
food 7.09' list
